_base_ = "./arms_mrn_nwpu_turned.py"

model = dict(roi_head=dict(bbox_coder=None))
