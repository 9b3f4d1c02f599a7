"""Many runs of several optimisers on several problems, stored in a folder and summarised."""
