_base_ = "./fgsim_taf_nwpu.py"

data_root = "data/VOCdevkit/VOC2007"
schedule = dict(iters=30_000, pictures=5011)  # the paper trains it as it does NWPU
