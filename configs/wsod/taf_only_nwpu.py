_base_ = "./fgsim_baseline_nwpu.py"

model = dict(roi_head=dict(loss_refine=dict(type="TAFLoss", delta=100, gamma=2.0)))
