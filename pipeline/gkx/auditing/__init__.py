"""The audit: what the input files hold, and what the study will cost."""
