_base_ = "./arms_mrn_nwpu_turned.py"

model = dict(backbone=dict(type="ResNet18"))
