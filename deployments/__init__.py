"""`prefect.yaml`: the flows' schedules, pools and limits."""
