"""What each role may do."""

from typing import Literal, get_args

from gcs_server.errors import Forbidden
from gcs_server.schema import Schema

Role = Literal["team", "viewer", "responder", "operator", "engineer", "admin"]
Permission = Literal[
    "follow", "view", "report", "review", "operate", "archive", "deploy", "roll_back", "administer"
]

PERMISSIONS: dict[Role, tuple[Permission, ...]] = {
    # A team's phone follows and reports on its own hits only.
    "team": ("follow", "report"),
    "viewer": ("follow", "view"),
    "responder": ("follow", "view", "report", "review"),
    "operator": ("follow", "view", "report", "review", "operate", "archive", "roll_back"),
    "engineer": ("follow", "view", "archive", "deploy", "roll_back"),
    "admin": get_args(Permission),
}


class User(Schema):
    id: str
    name: str
    role: Role
    team_id: str | None = None

    def require(self, permission: Permission) -> None:
        if permission not in PERMISSIONS[self.role]:
            raise Forbidden(f"the {self.role} role may not do this")


CONSOLE = User(id="console", name="Station console", role="admin")
"""Whoever can run commands on the station's own data."""
