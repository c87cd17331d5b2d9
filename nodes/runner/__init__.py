"""The server side of `recatvton batch`."""
