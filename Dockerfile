FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/setpoint && /opt/setpoint/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[s3]"

FROM python:3.13-slim
COPY --from=build /opt/setpoint /opt/setpoint
RUN useradd --system --create-home --home-dir /data setpoint
USER setpoint
ENV PATH=/opt/setpoint/bin:$PATH SETPOINT_HOME=/data SETPOINT_LOG_FORMAT=json SETPOINT_LOG_LEVEL=INFO
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["sp"]
CMD ["serve", "--host", "0.0.0.0"]
