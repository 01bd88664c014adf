"""What every recipe's synthetic data is made with."""
