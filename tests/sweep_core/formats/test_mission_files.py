import io
import json
import zipfile
from xml.etree import ElementTree

import pytest
import shapely
from lxml import etree
from mavsdk import ComponentType, Configuration, Mavsdk
from mavsdk.plugins.mission_raw import MissionRaw
from pymavlink import mavwp
from support.plans import Map

from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpAutopilot
from sweep_core.errors import InputError
from sweep_core.formats.areas.files import read_shapes
from sweep_core.formats.missions.files import describe_mission, is_mission_file, mission_bytes, read_mission
from sweep_core.records.mission import AltitudeFrame, Command, plain_frame
from sweep_core.search.planning.planner import plan_search

MAP = Map(-35.4, -70.6)
ROW = "1\t0\t3\t16\t0\t0\t0\t0\t46.5\t8.25\t50\t1"
TEXT = f"QGC WPL 110\n0\t1\t0\t16\t0\t0\t0\t0\t46.4\t8.2\t900\t1\n{ROW}\n"


@pytest.fixture(scope="module")
def mission():
    area = shapely.box(0, 0, 400, 200).difference(shapely.box(150, 60, 220, 130))
    return plan_search(MAP.request(area, home=MAP.lat_lon(-30, -30))).whole.mission


def saved(folder, mission, suffix):
    (path := folder / f"search{suffix}").write_bytes(mission_bytes(mission, suffix))
    return path


def test_every_real_file_has_its_expected_contents(shared_data):
    folder = shared_data / "flight" / "missions"
    expected = json.loads((folder / "expected.json").read_text())
    assert {path.name for path in folder.iterdir() if is_mission_file(path)} == set(expected)
    for name, facts in expected.items():
        contents, described = read_mission(folder / name), describe_mission(folder / name)
        mission = contents.mission
        if name.endswith(".plan"):
            rows = mission.items
            assert described["count"] == facts["simple_items_expanded"]
            assert [mission.home.lat, mission.home.lon, mission.home.alt_m] == facts["home"]
            assert list(contents.unexpanded) == [
                c["type"] for c in facts["complex_items"] if not c["stored_items"]
            ]
            assert (mission.fence, contents.rally_points) == ((), 0)
        else:
            rows = [item for item in (mission.home, *mission.items) if item]
            assert described["count"] == len(rows) == facts["items"]
            assert {item.frame for item in rows} == set(map(plain_frame, facts["frames"]))
            assert facts["item0"].items() <= described["first"].items()
        assert sum(item.command == Command.WAYPOINT for item in rows) == facts["nav_waypoints"]


def test_a_plan_is_read_back_as_it_was_written(tmp_path, mission):
    assert mission.fence
    assert read_mission(saved(tmp_path, mission, ".plan")).mission == mission


def test_mavsdk_imports_the_plan_and_its_fence(tmp_path, mission):
    peer = Mavsdk(Configuration.create_with_component_type(ComponentType.GROUND_STATION))
    try:
        with UdpAutopilot(Autopilot(MAP.lat, MAP.lon, 500, "px4")) as vehicle:
            peer.add_any_connection(f"udpout://127.0.0.1:{vehicle.radio_port}")
            plugin = MissionRaw(peer.first_autopilot(60))
            imported = plugin.import_qgroundcontrol_mission(str(saved(tmp_path, mission, ".plan")))
    finally:
        peer.destroy()
    assert [item.command for item in imported.mission_items] == [item.command for item in mission.items]
    for theirs, ours in zip(
        imported.mission_items + imported.geofence_items, mission.items + mission.fence, strict=True
    ):
        assert (theirs.x / 1e7, theirs.y / 1e7) == pytest.approx((ours.lat, ours.lon), abs=2e-7)


def test_pymavlink_loads_the_waypoints_with_home_first(tmp_path, mission):
    loader = mavwp.MAVWPLoader()
    loader.load(str(saved(tmp_path, mission, ".waypoints")))
    theirs = [(row.command, row.frame, row.x, row.y, row.z) for row in loader.wpoints]
    assert theirs == [(i.command, i.frame, i.lat, i.lon, i.alt_m) for i in (mission.home, *mission.items)]


def test_the_kml_is_valid_and_its_zones_come_back_as_zones(tmp_path, mission, shared_data):
    path = saved(tmp_path, mission, ".kml")
    schema = etree.XMLSchema(etree.parse(shared_data / "flight" / "schemas" / "ogckml22.xsd"))
    schema.assertValid(etree.parse(path))
    flight, _, zone = read_shapes(path)
    assert flight.vertices == tuple((item.lon, item.lat) for item in mission.items if item.has_position)
    assert zone.no_fly


@pytest.mark.parametrize(
    ("member", "height_tag"), [("template.kml", "height"), ("waylines.wpml", "executeHeight")]
)
def test_dji_gets_the_waypoints_a_gimbal_turn_and_photos_over_the_search(mission, member, height_tag):
    root = ElementTree.fromstring(
        zipfile.ZipFile(io.BytesIO(mission_bytes(mission, ".kmz"))).read(f"wpmz/{member}")
    )
    flown = [item for item in mission.items if item.has_position]
    placemarks = root.findall(".//{*}Placemark")
    assert [mark.findtext(".//{*}coordinates") for mark in placemarks] == [
        f"{i.lon:.7f},{i.lat:.7f}" for i in flown
    ]
    assert [int(mark.findtext("{*}index")) for mark in placemarks] == list(range(len(flown)))
    assert {float(mark.findtext(f"{{*}}{height_tag}")) for mark in placemarks} == {flown[0].alt_m}
    gimbal, photos = root.iterfind(".//{http://www.dji.com/wpmz/1.0.2}actionGroup")
    assert float(gimbal.findtext(".//{*}gimbalPitchRotateAngle")) == -90
    assert photos.findtext(".//{*}actionActuatorFunc") == "takePhoto"
    assert float(photos.findtext(".//{*}actionTriggerParam")) == pytest.approx(12.8, abs=0.1)
    start, stop = (n for n, item in enumerate(mission.items) if item.command == Command.TRIGGER_BY_DISTANCE)
    span = [flown[int(photos.findtext(f"{{*}}actionGroup{end}Index"))] for end in ("Start", "End")]
    assert span == [mission.items[start - 1], mission.items[stop - 1]]


def test_dji_is_never_given_sea_level_heights_as_heights_above_take_off(mission):
    items = [item.model_copy(update={"frame": AltitudeFrame.SEA_LEVEL}) for item in mission.items]
    with pytest.raises(InputError, match="take-off point"):
        mission_bytes(mission.model_copy(update={"items": items}), ".kmz")


def test_a_jump_keeps_its_target_when_items_are_renumbered(tmp_path, mission):
    plan = json.loads(mission_bytes(mission, ".plan"))
    for item in plan["mission"]["items"]:
        item["doJumpId"] += 10
    plan["mission"]["items"][-1] |= {"command": 177, "params": [14, 2, 0, 0, 0, 0, 0]}
    (tmp_path / "a.plan").write_text(json.dumps(plan))
    assert read_mission(tmp_path / "a.plan").mission.items[-1].params[:2] == (4, 2)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\t", "  "),
        "\n" + TEXT.replace("\n", "\n# note\n\n"),
    ],
)
def test_text_as_editors_save_it_reads_the_same(tmp_path, text):
    (tmp_path / "a.TXT").write_bytes(text.encode())
    mission = read_mission(tmp_path / "a.TXT").mission
    assert [(item.lat, item.lon, item.alt_m) for item in (mission.home, *mission.items)] == [
        (46.4, 8.2, 900),
        (46.5, 8.25, 50),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.waypoints", TEXT.replace("46.5", "46,5"), "line 3.*not a comma"),
        ("a.waypoints", TEXT[:-9], "line 3 has 10 columns"),
        ("a.waypoints", TEXT + "3" + ROW[1:], "where item 2 should be"),
        ("a.waypoints", TEXT.replace("46.5", "465000000"), "not a latitude"),
        ("a.waypoints", ROW, "first line"),
        ("a.plan", '{"fileType": "Plan"}', "'mission' is missing"),
        ("a.plan", "[" * 100_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_unusable_files_are_refused_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_mission(tmp_path / name)


def test_a_landing_is_flown_to_level_by_dji_and_an_unchanged_speed_is_no_speed(tmp_path):
    more = "2 0 2 178 1 -1 50 0 0 0 0 1\n3 0 3 21 0 0 0 0 46.51 8.25 0 1\n"
    (tmp_path / "a.waypoints").write_text(TEXT + more)
    kmz = zipfile.ZipFile(io.BytesIO(mission_bytes(read_mission(tmp_path / "a.waypoints").mission, ".kmz")))
    marks = ElementTree.fromstring(kmz.read("wpmz/waylines.wpml")).findall(".//{*}Placemark")
    flown = [
        [float(mark.findtext(f"{{*}}{tag}")) for tag in ("executeHeight", "waypointSpeed")] for mark in marks
    ]
    assert flown == [[50, 5], [50, 5]]
