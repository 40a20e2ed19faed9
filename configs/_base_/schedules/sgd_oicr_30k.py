# OICR's solver, for the methods whose papers give none for this data.
_base_ = "./sgd_30k.py"

optim_wrapper = dict(optimizer=dict(lr=0.001, weight_decay=0.0005))
