import time


def settled(api, incident_id, *passing):
    while (upload := api.call("GET", f"/incidents/{incident_id}/uploads")[0])["state"] in passing:
        time.sleep(0.2)
    return upload


def test_an_upload_is_searched_for_its_own_incident_after_a_cancel(station, api, shared_data, default_model):
    drill_id = station.incidents.open("Drill", exercise=True)
    path = f"/uploads/{api.call('POST', f'/incidents/{drill_id}/uploads', name='Card')['id']}"
    photo = (shared_data / "people/unicamp/images/test/DJI_0083_58.jpg").read_bytes()
    for name, data in {"DCIM/Höhe 1.JPG": photo, "DCIM/cut.jpg": photo[:300]}.items():
        api.client.post(f"{path}/files", params={"name": name}, content=data).raise_for_status()

    api.call("POST", f"{path}/search")
    settled(api, drill_id, "queued")
    api.call("POST", f"{path}/cancel")
    assert settled(api, drill_id)["state"] == "cancelled"

    api.call("POST", f"{path}/search")
    done = settled(api, drill_id, "queued", "searching")
    assert (done["state"], done["frames"], [one["file"] for one in done["skipped"]]) == (
        "done",
        1,
        ["DCIM/cut.jpg"],
    )
    assert len(api.hits(drill_id)) == done["hits"] > 0
    assert not list(station.folder.rglob("*.JPG"))


def test_a_closed_incident_takes_no_upload_and_no_aircraft(station, incident_id, api, aircraft):
    api.call("PATCH", f"/incidents/{incident_id}", closed=True)
    for method, path, body in (
        ("POST", f"/incidents/{incident_id}/uploads", {"name": "Card"}),
        ("POST", "/aircraft", {"name": "Kite", "incident_id": incident_id}),
        ("PUT", f"/aircraft/{aircraft.aircraft_id}/incident", {"incident_id": incident_id}),
    ):
        assert (
            api.client.request(method, path, json=body).json()["detail"] == "Test is closed: reopen it first"
        )


def test_file_names_stay_inside_the_upload(station, incident_id, api):
    path = f"/uploads/{api.call('POST', f'/incidents/{incident_id}/uploads', name='Card')['id']}"
    send = lambda name: api.client.post(f"{path}/files", params={"name": name}, content=b"x").status_code  # noqa: E731
    assert {
        send(name) for name in ("../x", "/x", "a/../../x", "C:x", "a\\..\\x", "", "NUL.jpg", "x" * 300)
    } == {422}
    assert [send(name) for name in ("a.jpg", "a.jpg", "a.jpg/b.jpg")] == [204, 409, 409]
    api.call("DELETE", path)
    assert [*station.scratch.iterdir(), *(station.folder / "uploads").iterdir()] == []
