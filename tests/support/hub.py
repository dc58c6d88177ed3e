import pytest
from huggingface_hub import HfApi
from huggingface_hub.errors import OfflineModeIsEnabled
from huggingface_hub.utils import httpx


def skip_unless_reachable(repo, endpoint=None):
    """Only a hub that gives no answer skips the test. One that answers with an error fails it."""
    try:
        HfApi(endpoint).model_info(repo, timeout=30)
    except (httpx.TransportError, OfflineModeIsEnabled) as error:
        pytest.skip(f"the Hugging Face Hub cannot be reached ({type(error).__name__})")
