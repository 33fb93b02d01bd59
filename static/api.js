// Draws the API's reference with Swagger UI, which the page loads before this.

/** @type {(options: object) => void} */
const draw = Reflect.get(window, "SwaggerUIBundle");

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

// By default it would send the document to a validator on another host.
draw({ url: "/v1/openapi.json", dom_id: "#reference", validatorUrl: null, deepLinking: true });
