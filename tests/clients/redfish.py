"""The sushy library against the built-in BMC: `redfish.py ADDRESS PASSWORD`."""

import sys
import unittest
from urllib.parse import urlsplit

import sushy
import urllib3
from sushy import auth, exceptions

ADDRESS, PASSWORD = urlsplit(sys.argv.pop(1)), sys.argv.pop(1)
assert ADDRESS.hostname == "127.0.0.1"
urllib3.disable_warnings()


def service(login):
    return sushy.Sushy(f"https://{ADDRESS.netloc}/redfish/v1", auth=login, verify=False)


class Redfish(unittest.TestCase):
    def setUp(self):
        self.root = service(auth.BasicAuth("admin", PASSWORD))
        self.system = self.root.get_system(ADDRESS.path)

    def test_inventory(self):
        self.assertEqual(self.root.get_system_collection().members_identities, (ADDRESS.path,))
        self.assertEqual(list(self.system.ethernet_interfaces.summary), ["52:54:00:00:00:00"])
        self.assertEqual(self.system.managers[0].manager_type, sushy.ManagerType.BMC)

    def test_power(self):
        for reset, state in [("On", "On"), ("ForceRestart", "On"), ("ForceOff", "Off")]:
            self.system.reset_system(sushy.ResetType(reset))
            self.system.refresh()
            self.assertEqual(self.system.power_state, sushy.PowerState(state))

    def test_boot_from_virtual_media(self):
        drive = self.system.managers[0].virtual_media.get_members()[0]
        drive.insert_media("http://127.0.0.1/agent.iso")
        self.system.set_system_boot_options(
            sushy.BootSource.CD, sushy.BootSourceOverrideEnabled.CONTINUOUS
        )
        drive.refresh()
        self.system.refresh()
        self.assertEqual((drive.inserted, drive.image), (True, "http://127.0.0.1/agent.iso"))
        self.assertEqual(self.system.boot.target, sushy.BootSource.CD)
        drive.eject_media()
        drive.refresh()
        self.assertFalse(drive.inserted)

    def test_a_session_opens_and_closes(self):
        login = auth.SessionAuth("admin", PASSWORD)
        self.assertEqual(service(login).get_system(ADDRESS.path).uuid, self.system.uuid)
        sessions = self.root.get_session_service().sessions
        self.assertEqual(len(sessions.members_identities), 1)
        login.close()
        sessions.refresh()
        self.assertEqual(sessions.members_identities, ())

    def test_errors(self):
        with self.assertRaises(exceptions.AccessError):
            service(auth.BasicAuth("admin", "wrong")).get_system(ADDRESS.path)
        with self.assertRaises(exceptions.ResourceNotFoundError):
            self.root.get_system("/redfish/v1/Systems/none")


unittest.main()
