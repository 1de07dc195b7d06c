"""What the readers did to the data that a methods paragraph should say."""
