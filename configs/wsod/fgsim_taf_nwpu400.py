_base_ = "./fgsim_taf_nwpu.py"

data_root = "data/nwpu400"
schedule = dict(iters=30_000, pictures=791)
