"""One questionnaire for all diseases, and the distribution of its answers to each."""
