name: ifcmd
