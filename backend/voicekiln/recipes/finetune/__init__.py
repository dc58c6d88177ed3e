"""What the recipes that fine-tune a published decoder share."""
