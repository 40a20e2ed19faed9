# The second branch trains on the picture turned by one, two or three quarters.
_base_ = "./oicr_regression_vgg16.py"

model = dict(roi_head=dict(turned_branches=[1]), train_cfg=dict(turns=[1, 2, 3]))
