"""Refusals, each with the HTTP status that carries it."""

from sweep_core.errors import InputError, SkysweepError


class NotSignedIn(InputError):
    http_status = 401


class Forbidden(InputError):
    http_status = 403


class NotFound(InputError):
    http_status = 404


class Conflict(InputError):
    http_status = 409


class TooLarge(InputError):
    http_status = 413


class DiskFull(SkysweepError):
    http_status = 507
