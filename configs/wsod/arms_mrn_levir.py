_base_ = "./arms_mrn_nwpu.py"

data_root = "data/LEVIR"
