from cinder.tests import fake_driver


class Driver(fake_driver.FakeLoggingVolumeDriver):
    """Makes a volume from an image without copying anything."""

    def clone_image(self, *args, **kwargs):
        return None, True
