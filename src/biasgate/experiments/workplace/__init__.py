"""Gender at work: managers, job search and occupations. The stimuli are in fixtures/workplace/."""
