"""What a message asks for (`message`) and what a call would do (`action`).

Nothing is imported here, so that either half loads without the other.
"""
