- hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Install the web server
      copy:
        src: server.py
        dest: "/opt/{{ service }}/"
        directory_mode: "0700"
