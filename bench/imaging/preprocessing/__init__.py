"""From a download to volumes on the MNI grid. Needs the `imaging` extra."""
