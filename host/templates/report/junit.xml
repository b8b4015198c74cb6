<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubetrial" tests="{{ checks.len() }}" failures="{{ failures() }}" errors="0">
  <testsuite name="{{ self::plain(title) }}" tests="{{ checks.len() }}" failures="{{ failures() }}" errors="0" skipped="0">
    {%- for check in checks %}
    <testcase classname="{{ self::plain(title) }}" name="{{ self::plain(check.name.as_str()) }}">
      {%- if check.verdict == Verdict::Fail %}
      <failure type="fail" message="{% for line in check.details.iter().take(1) %}{{ self::plain(line) }}{% endfor %}">
        {%- for line in check.details %}{{ self::plain(line) }}
{% endfor -%}
      </failure>
      {%- else %}
      <system-out>{{ check.verdict }}
{% for line in check.details %}{{ self::plain(line) }}
{% endfor -%}
      </system-out>
      {%- endif %}
    </testcase>
    {%- endfor %}
  </testsuite>
</testsuites>

