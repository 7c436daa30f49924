"""What may become a memory, and the receipts for each decision."""
