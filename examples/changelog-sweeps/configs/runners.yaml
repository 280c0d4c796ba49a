# A config's runner is a label for runs-on. Its machines' names choose the launcher: runners/launch_suite.sh.
labels:
  ubuntu-latest: [suite_0]
