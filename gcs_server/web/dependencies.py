"""What routes are given: the station, and a user who has the permission that the route names."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from gcs_server.access.roles import Permission, User
from gcs_server.station import Station
from gcs_server.web.fair_shares import credential_of, recognise


async def _station(request: Request) -> Station:
    station: Station = request.app.state.station
    return station


TheStation = Annotated[Station, Depends(_station)]


async def user_of(request: Request) -> User:
    user: User = await request.app.state.users.holder_of(credential_of(request))
    recognise(request)
    return user


def _user_who_may(permission: Permission) -> Callable[[Request], Awaitable[User]]:
    async def signed_in(request: Request) -> User:
        user = await user_of(request)
        user.require(permission)
        return user

    return signed_in


MayFollow = Annotated[User, Depends(_user_who_may("follow"))]
MayView = Annotated[User, Depends(_user_who_may("view"))]
MayReport = Annotated[User, Depends(_user_who_may("report"))]
MayReview = Annotated[User, Depends(_user_who_may("review"))]
MayOperate = Annotated[User, Depends(_user_who_may("operate"))]
MayArchive = Annotated[User, Depends(_user_who_may("archive"))]
MayDeploy = Annotated[User, Depends(_user_who_may("deploy"))]
MayRollBack = Annotated[User, Depends(_user_who_may("roll_back"))]
MayAdminister = Annotated[User, Depends(_user_who_may("administer"))]


async def aircraft_id_of(request: Request) -> str:
    aircraft_id: str = await request.app.state.aircraft.holder_of(credential_of(request))
    recognise(request)
    return aircraft_id


async def _aircraft_id(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> str:
    """The scheme is there to describe the route."""
    return await aircraft_id_of(request)


CallingAircraft = Annotated[str, Depends(_aircraft_id)]
