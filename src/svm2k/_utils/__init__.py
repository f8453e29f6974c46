"""What any program needs: files, memory, parallel work, compiled loops and provenance."""
