"""What `locate`, `inspect`, `calibrate` and `prepare` do."""
