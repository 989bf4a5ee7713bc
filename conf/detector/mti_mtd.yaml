name: mti_mtd
