blueprint:
  name: flowsentry alert with its snapshot
  description: >-
    Sends a phone each alert of flowsentry with the snapshot of that very event, also when many
    arrive at once after an outage.
  domain: automation
  homeassistant:
    min_version: 2024.11.0
  input:
    notify_action:
      name: Notification action
      description: Such as notify.mobile_app_pixel, or a group of phones.
      selector:
        text:
    topic:
      name: Cameras
      description: The events' topic. Put a node's and a camera's name in place of + to pick one.
      default: flowsentry/+/cameras/+/events
      selector:
        text:
    types:
      name: Types of event
      description: Add track_start for a camera that has no line or zone.
      default: [line_cross, zone_enter, loiter, tamper]
      selector:
        select:
          multiple: true
          options:
            [line_cross, zone_enter, loiter, tamper, track_start, camera_offline, camera_online]
    names:
      name: Lines and zones
      description: Leave it empty for all.
      default: []
      selector:
        text:
          multiple: true
    labels:
      name: Labels
      description: Such as person. Leave it empty for anything that moves.
      default: []
      selector:
        text:
          multiple: true
    media_folder:
      name: Media folder
      description: Home Assistant's local media folder. It gets up to 200 pictures for each camera.
      default: /media
      selector:
        text:

# One at a time, so that no alert is skipped and each gets its own picture.
mode: queued
max: 1000

variables:
  types: !input types
  names: !input names
  labels: !input labels
  media_folder: !input media_folder
  event: "{{ trigger.payload_json }}"
  label: "{{ event.get('track', {}).get('label', '') | lower }}"
  picture: "flowsentry/{{ (event.node ~ ' ' ~ event.camera) | slugify }}-{{ event.seq % 200 }}.jpg"

triggers:
  - trigger: mqtt
    topic: !input topic
    qos: 1

conditions:
  - "{{ event.type in types }}"
  - >-
    {% set name = event.get('line', event.get('zone')) %}
    {{ not names or name is none or name in names }}
  - "{{ not labels or 'track' not in event or label in labels | map('lower') }}"

actions:
  - action: mqtt.publish
    continue_on_error: true
    data:
      topic: "{{ trigger.topic.rsplit('/', 1)[0] }}/event_snapshot/get"
      payload: "{{ event.id }}"
      qos: 1
  # A request that has failed costs the picture, and not the alert.
  - wait_template: >-
      {{ integration_entities('mqtt') | select('match', 'image[.]')
         | select('is_state_attr', 'event_id', event.id) | list | count > 0 }}
    timeout: 10
  - variables:
      images: >-
        {{ integration_entities('mqtt') | select('match', 'image[.]')
           | select('is_state_attr', 'event_id', event.id)
           | select('is_state_attr', 'found', true) | list }}
  - if: "{{ images | count > 0 }}"
    then:
      - action: image.snapshot
        continue_on_error: true
        target:
          entity_id: "{{ images[0] }}"
        data:
          filename: "{{ media_folder }}/{{ picture }}"
  - action: !input notify_action
    data:
      title: "{{ label | capitalize ~ ' at' if label else 'Camera' }} {{ event.camera }}"
      message: >-
        {% if event.type == 'line_cross' -%}
          Crossed {{ event.line }}, {{ event.get('direction_name', event.direction | replace('_', ' ')) }},
        {%- elif event.type == 'zone_enter' -%}
          Entered {{ event.zone }}
        {%- elif event.type == 'loiter' -%}
          Loitering in {{ event.zone }}
        {%- elif event.type == 'track_start' -%}
          Movement
        {%- else -%}
          {{ event.type | replace('_', ' ') | capitalize }}{{ ' (' ~ event.reason ~ ')' if 'reason' in event else '' }}
        {%- endif %} at {{ as_local(as_datetime(event.time)).strftime('%H:%M:%S') }}
      # With its tag, an event that is delivered twice replaces its own notification.
      data: >-
        {{ dict({'tag': event.id, 'alert_once': true, 'ttl': 0, 'priority': 'high'},
                **({'image': '/media/local/' ~ picture} if images else {})) }}
