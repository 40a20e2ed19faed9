# The default recipe's first stage on its own: it scores SAM 2's proposals on DINOv2's features.
_base_ = [
    "../_base_/models/default_recipe.py",
    "../_base_/datasets/any.py",
    "../_base_/schedules/adamw_short.py",
    "../_base_/default_runtime.py",
]

model = dict(
    # Without the last member, a large picture's many small proposals drown a large object.
    roi_head=dict(mil_head=dict(size_biases=[0.0, 0.4, 0.8, 1.4])),
    test_cfg=dict(margin=0.05),  # people draw looser boxes than SAM's masks give
)

# A step is so short that worker processes would only take cores from it.
train_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)
# With the training pictures' features at hand, CorLoc costs next to nothing.
val_dataloader = dict(num_workers=0, dataset=dict(split="held_out+training"))
