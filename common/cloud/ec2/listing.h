/* listing.h - instances from a reply to DescribeInstances or RunInstances. Pure. */
#pragma once
#include "cloud/driver.h"

/* A node list too long for one tag goes on in scloud-nodes-2, scloud-nodes-3 and so on. A stored format. */
enum {
    EC2_NODES_TAGS = 16,
    EC2_NODES_PER_TAG = 250, /* bytes, and up to three more to finish a character */
};

/* For the pages of DescribeInstances: it keeps only what is marked as 'cluster's. */
NEVER_NULL struct ec2_listing *ec2_listing_of_cluster(const char *cluster);
/* For the reply to RunInstances. */
NEVER_NULL struct ec2_listing *ec2_listing_of_launch(const struct launch *launch);
void ec2_listing_destroy(struct ec2_listing *listing);

void ec2_listing_visit(void *listing, const char *path, const char *text); /* an xml_visitor */

/* Move what was read to 'instances', or fail with ERR_UNCERTAIN and add nothing. */
int ec2_listing_finish(struct ec2_listing *listing, struct ptrvec *instances, struct error *err);
