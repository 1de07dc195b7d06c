"""Text tables and workbooks as people save them, whatever they hold."""
