from facemap_core.cli.main import run

run()
