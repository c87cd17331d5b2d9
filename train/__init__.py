"""The trainer. Installed as `recatvton_train`."""
