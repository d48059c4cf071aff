"""One reader for each export that is recognised."""

from prober.init.logs.formats import batch, langfuse, langsmith, litellm, otel, pairs

# The more particular come first: a LiteLLM record may also have a request and a response.
FORMATS = (otel.FORMAT, litellm.FORMAT, langsmith.FORMAT, langfuse.FORMAT, batch.FORMAT, pairs.FORMAT)
