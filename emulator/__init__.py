"""A cycle-approximate emulator of Huawei Ascend NPUs."""
