_base_ = "./fgsim_taf_nwpu.py"

model = dict(roi_head=dict(loss_refine=dict(_delete_=True, type="RefinementLoss")))
