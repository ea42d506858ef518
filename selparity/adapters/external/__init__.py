"""What the engines of libraries and of users' functions share."""
