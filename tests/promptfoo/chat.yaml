- role: system
  content: file://texts/city.txt
- role: user
  content: "Now {{ reply }}"
