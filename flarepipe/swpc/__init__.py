"""What SWPC publishes besides flares: its numbered regions and its own forecasts."""
