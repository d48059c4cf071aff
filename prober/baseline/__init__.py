"""The local classifiers, and the /v1/systemone server that answers with them."""
