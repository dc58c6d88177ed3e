# Voicekiln for a rented GPU. See docs/remote.md.
FROM python:3.12-slim

# For a machine without a GPU: --build-arg TORCH_INDEX=https://download.pytorch.org/whl/cpu
# For a driver older than CUDA 13, or a card older than the T4: .../whl/cu126, which has no kernels for RTX 50 or B200.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cu130
RUN pip install --no-cache-dir torch==2.13.0 --index-url "$TORCH_INDEX"

COPY pyproject.toml README.md /opt/voicekiln/
COPY backend /opt/voicekiln/backend
COPY ui /opt/voicekiln/ui
RUN pip install --no-cache-dir /opt/voicekiln

# Projects and models lie on the volume, which outlives the container.
ENV HF_HOME=/workspace/cache/huggingface VOICEKILN_CACHE=/workspace/cache/voicekiln
WORKDIR /workspace
VOLUME /workspace
EXPOSE 7860

# The login comes from VOICEKILN_AUTH. Without it, a password is made and printed in the container's log.
CMD ["voicekiln", "--host", "0.0.0.0", "--port", "7860", "--no-browser", "--projects", "/workspace/projects", "--allow-path", "/workspace"]
