_base_ = "./wsddn_vgg16.py"

model = dict(roi_head=dict(loss_mil=dict(type="CSCLoss")))
