"""Jobs on the store as a whole: the nightly job, forgetting, backups, import, export and checks."""
