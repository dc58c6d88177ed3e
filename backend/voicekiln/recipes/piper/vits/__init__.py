"""The vits method, which the decoder method never imports."""
