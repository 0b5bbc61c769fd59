# openapi-python-client knows bytes only by this type.
content_type_overrides:
  application/gzip: application/octet-stream
  image/jpeg: application/octet-stream
  video/mp4: application/octet-stream
