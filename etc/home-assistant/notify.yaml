blueprint:
  name: flowsentry visit with its picture
  description: >-
    Sends a phone one notification for each visit, with its picture, and brings it up to date.
    Also tells of tampering, and of a camera or a box that stays offline.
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
      name: What to tell
      description: Each of the types after the first three gives a notification for every such event.
      default: [visit, tamper, camera_offline]
      selector:
        select:
          multiple: true
          options:
            [visit, tamper, camera_offline, camera_online, line_cross, zone_enter, loiter, track_start]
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

# One at a time, so that no event is skipped and each gets its own picture.
mode: queued
max: 1000

variables:
  topic: !input topic
  types: !input types
  names: !input names
  labels: !input labels
  media_folder: !input media_folder
  event: "{{ trigger.payload_json if trigger.platform == 'mqtt' else {'type': 'minute'} }}"
  is_visit: "{{ event.type.startswith('visit_') }}"
  seen: "{{ event.get('labels', [event.get('track', {}).get('label')]) | select | map('lower') | list }}"
  places: >-
    {{ (event.get('lines', []) + event.get('zones', []) + [event.get('line'), event.get('zone')])
       | select | list }}
  # The Status sensors that have had their first whole minute offline since the last look.
  offline: >-
    {% set found = namespace(sensors=[]) %}
    {% if event.type == 'minute' and 'camera_offline' in types %}
      {% for sensor in integration_entities('mqtt') | select('is_state', 'off')
           | select('is_state_attr', 'device_class', 'connectivity')
           | select('is_device_attr', 'manufacturer', 'flowsentry') %}
        {% set wanted = topic.split('/')[-2 if is_device_attr(sensor, 'model', 'Camera') else -4] %}
        {% if wanted in ('+', device_attr(sensor, 'name'))
              and 60 <= (now() - states[sensor].last_changed).total_seconds() < 122 %}
          {% set found.sensors = found.sensors + [sensor] %}
        {% endif %}
      {% endfor %}
    {% endif %}
    {{ found.sensors }}

triggers:
  - trigger: mqtt
    topic: !input topic
    qos: 1
  - trigger: time_pattern
    minutes: /1

conditions:
  - >-
    {{ offline | count > 0
       or (('visit' if is_visit else event.type) in types and event.type != 'camera_offline') }}
  - "{{ not names or not (is_visit or places) or places | select('in', names) | list | count > 0 }}"
  - >-
    {{ not labels or not (is_visit or 'track' in event)
       or labels | map('lower') | select('in', seen) | list | count > 0 }}

actions:
  - repeat:
      for_each: "{{ offline }}"
      sequence:
        - action: !input notify_action
          data:
            title: "{{ device_attr(repeat.item, 'name') }} is offline"
            message: "Since {{ as_local(states[repeat.item].last_changed).strftime('%H:%M') }}"
            data: { tag: "{{ repeat.item }}", ttl: 0, priority: high }
  - condition: "{{ event.type != 'minute' }}"
  # A request that fails costs the picture, and not the notification. Nor is its answer waited for.
  - continue_on_error: true
    sequence:
      - action: mqtt.publish
        data:
          topic: "{{ trigger.topic.rsplit('/', 1)[0] }}/event_snapshot/get"
          payload: "{{ event.id }}"
          qos: 1
      - wait_template: >-
          {{ integration_entities('mqtt') | select('match', 'image[.]')
             | select('is_state_attr', 'event_id', event.id) | list | count > 0 }}
        timeout: 10
  - variables:
      picture: "flowsentry/{{ (event.node ~ ' ' ~ event.camera) | slugify }}-{{ event.seq % 200 }}.jpg"
      images: >-
        {{ integration_entities('mqtt') | select('match', 'image[.]')
           | select('is_state_attr', 'event_id', event.id)
           | select('is_state_attr', 'found', true) | list }}
      # With a filter, an update may be the first that the phone hears of its visit.
      is_quiet: "{{ event.type == 'visit_end' or event.type == 'visit_update' and not names + labels }}"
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
      title: >-
        {{ seen | join(' and ') | capitalize ~ ' at' if seen else 'Movement at' if is_visit else 'Camera' }} {{ event.camera }}
      message: >-
        {% if is_visit -%}
          {{ 'By ' ~ places | join(', ') ~ ',' if places else 'Seen' }}
          {{- ' for ' ~ event.duration | round | int ~ ' s,' if event.type == 'visit_end' else '' }}
        {%- elif event.type == 'line_cross' -%}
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
      # By its tag, a visit's later events and an event that comes twice replace the notification.
      data: >-
        {{ dict({'tag': event.visit if is_visit else event.id, 'alert_once': true, 'ttl': 0, 'priority': 'high',
                 'push': {'interruption-level': 'passive' if is_quiet else 'active'}},
                **({'image': '/media/local/' ~ picture} if images else {})) }}
