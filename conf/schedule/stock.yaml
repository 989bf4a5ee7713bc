# The model's own.
{}
