"""The kinds of model that biasgate can reach. `base` says what each must offer, and `registry` opens one."""
