from setpoint.cli import app

app(prog_name="sp")
